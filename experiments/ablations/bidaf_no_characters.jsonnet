// Report 1's baseline: BiDAF on word vectors alone.
(import '../bidaf.jsonnet') { character_width:: 0 }
