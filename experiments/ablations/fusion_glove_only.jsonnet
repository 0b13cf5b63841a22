// Word vectors alone (report 2, table 2).
(import 'fusion_characters.jsonnet') { character_width:: 0 }
