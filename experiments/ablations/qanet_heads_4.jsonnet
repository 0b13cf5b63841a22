// 4 attention heads, as in report 1's final QANet (4.4.5).
(import 'qanet_report.jsonnet') { heads:: 4 }
