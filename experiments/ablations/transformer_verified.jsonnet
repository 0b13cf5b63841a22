// The transformer reader with report 2's verifier.
(import '../transformer.jsonnet') { verifier:: true }
