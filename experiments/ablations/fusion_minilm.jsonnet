// A Hugging Face encoder in Transformer-XL's place.
(import 'fusion_report.jsonnet') { contextual:: $.hugging_face }
