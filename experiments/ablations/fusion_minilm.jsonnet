// A Hugging Face encoder in Transformer-XL's place.
(import '../fusion.jsonnet') { contextual:: $.hugging_face }
