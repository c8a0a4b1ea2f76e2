nnport_layer(nnport_import nnport_rewrite m)
