// BiDAF as report 1 trained it.
(import '../bidaf.jsonnet') { as_reported:: true }
