// 2 attention heads (report 1, 4.4.5).
(import '../qanet.jsonnet') { heads:: 2 }
