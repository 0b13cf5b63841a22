// The unknown word's vector is not trained (report 1, 4.4.3).
(import 'bidaf_report.jsonnet') { train_unknown:: false }
