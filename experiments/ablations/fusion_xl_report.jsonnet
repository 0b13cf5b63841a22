// The final model as report 2 describes it.
(import '../fusion_xl.jsonnet') { as_reported:: true }
