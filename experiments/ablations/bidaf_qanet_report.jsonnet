// BiDAF-QANet as report 1 describes it.
(import '../bidaf_qanet.jsonnet') { as_reported:: true }
