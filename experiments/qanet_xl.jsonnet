// QANet with Transformer-XL's relative positions, and the question as memory (report 2).
(import 'qanet.jsonnet') { blocks+:: { type: 'qa_qanet_xl', detach_memory: $.reported_network } }
