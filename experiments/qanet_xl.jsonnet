// QANet with Transformer-XL's relative positions, and the question as memory (report 2).
(import 'qanet.jsonnet') { qanet_type:: 'qa_qanet_xl' }
