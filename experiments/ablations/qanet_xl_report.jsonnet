// QANet with Transformer-XL encoding as report 2 trained it.
(import '../qanet_xl.jsonnet') { as_reported:: true }
