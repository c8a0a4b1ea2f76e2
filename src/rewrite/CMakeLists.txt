nnport_layer(nnport_rewrite nnport_builder m)
