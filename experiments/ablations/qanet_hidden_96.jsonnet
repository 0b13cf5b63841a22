// 96 wide (report 1, 4.4.4).
(import '../qanet.jsonnet') { hidden:: 96 }
