// Questions are cut to 50 tokens (report 1, 4.4.6).
(import 'qanet_report.jsonnet') { question_cap:: 50 }
