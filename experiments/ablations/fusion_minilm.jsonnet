// A Hugging Face encoder in Transformer-XL's place.
(import 'fusion_report.jsonnet') { language_model:: 'hugging_face' }
