// 2 attention heads (report 1, 4.4.5).
(import 'qanet_report.jsonnet') { heads:: 2 }
