// BiDAF-QANet as report 1 trained it.
(import '../bidaf_qanet.jsonnet') { as_reported:: true }
