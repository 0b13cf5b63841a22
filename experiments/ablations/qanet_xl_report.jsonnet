// QANet with Transformer-XL encoding as report 2 describes it.
(import '../qanet_xl.jsonnet') { as_reported:: true }
