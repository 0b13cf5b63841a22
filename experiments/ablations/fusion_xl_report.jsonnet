// The final model as report 2 trained it.
(import '../fusion_xl.jsonnet') { as_reported:: true }
