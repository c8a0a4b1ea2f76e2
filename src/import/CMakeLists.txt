nnport_layer(nnport_import nnport_builder m)
