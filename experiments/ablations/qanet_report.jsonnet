// QANet as report 1 describes it.
(import '../qanet.jsonnet') { as_reported:: true }
