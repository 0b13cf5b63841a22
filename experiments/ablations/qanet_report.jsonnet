// QANet as report 1 trained it.
(import '../qanet.jsonnet') { as_reported:: true }
