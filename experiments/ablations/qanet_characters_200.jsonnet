// Characters are 200 wide (report 1, 3.2).
(import 'qanet_report.jsonnet') { character_width:: 200 }
