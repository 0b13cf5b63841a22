// s is report 1's 4, and is not fitted (4.4.7).
(import 'bidaf_report.jsonnet') { no_answer_factor:: 4 }
