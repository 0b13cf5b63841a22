// Word vectors and characters, with no features (report 2, table 2).
(import 'fusion_report.jsonnet') { features:: [] }
