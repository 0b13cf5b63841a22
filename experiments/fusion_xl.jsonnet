// Report 2's final model.
(import 'fusion.jsonnet') { language_model:: 'transformer_xl' }
