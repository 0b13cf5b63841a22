// The final model, without Transformer-XL, as report 2 trained it.
(import '../fusion.jsonnet') { as_reported:: true }
