// BiDAF as report 1 describes it.
(import '../bidaf.jsonnet') { as_reported:: true }
