// Characters are 200 wide (report 1, 3.2).
(import '../qanet.jsonnet') { character_width:: 200 }
