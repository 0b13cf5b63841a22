// Report 1's small QANet: 96 wide, with 2 heads (table 2).
(import 'qanet_hidden_96.jsonnet') { heads:: 2 }
