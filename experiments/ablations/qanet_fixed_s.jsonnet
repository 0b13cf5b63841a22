// s is report 1's 8, and is not fitted (4.4.7).
(import 'qanet_report.jsonnet') { no_answer_factor:: 8 }
