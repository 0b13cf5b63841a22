// Report 2's final model.
(import 'fusion.jsonnet') { contextual:: $.transformer_xl }
