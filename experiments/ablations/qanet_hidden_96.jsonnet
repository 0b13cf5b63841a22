// 96 wide (report 1, 4.4.4).
(import 'qanet_report.jsonnet') { hidden:: 96 }
