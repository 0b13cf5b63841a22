// Report 1's baseline: BiDAF on word vectors alone.
(import 'bidaf_report.jsonnet') { character_width:: 0 }
