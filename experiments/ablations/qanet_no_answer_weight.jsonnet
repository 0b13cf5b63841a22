// Unanswerable questions count double in the loss (report 1, 4.4.7).
(import 'qanet_report.jsonnet') { no_answer_weight:: 2 }
