// The final model, without Transformer-XL, as report 2 describes it.
(import '../fusion.jsonnet') { as_reported:: true }
