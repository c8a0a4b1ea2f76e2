"""What becomes of each field of the .tflite schema, by the names that LiteRT's Python package gives them."""

# The fields that the importer reads. A change to one changes what it computes, or makes a refusal.
HONOURED = {
    "Model": "version operatorCodes subgraphs buffers signatureDefs",
    "OperatorCode": "deprecatedBuiltinCode customCode builtinCode",
    "SubGraph": "tensors inputs outputs operators",
    "Operator": "opcodeIndex inputs outputs builtinOptionsType builtinOptions customOptions customOptionsFormat "
    "intermediates largeCustomOptionsOffset largeCustomOptionsSize builtinOptions2Type builtinOptions2",
    "Tensor": "shape type buffer name quantization isVariable sparsity shapeSignature",
    "Buffer": "data offset size",
    "QuantizationParameters": "scale zeroPoint detailsType details quantizedDimension",
    "BlockwiseQuantization": "scales zeroPoints blockSize blockShape",
    "SparsityParameters": "traversalOrder blockMap dimMetadata",
    "DimensionMetadata": "format denseSize arraySegmentsType arraySegments arrayIndicesType arrayIndices",
    "Int32Vector": "values",
    "Uint16Vector": "values",
    "Uint8Vector": "values",
    "SignatureDef": "inputs outputs signatureKey subgraphIndex",
    "TensorMap": "name tensorIndex",
    "AddOptions": "fusedActivationFunction",
    "BatchMatMulOptions": "adjX adjY",
    "BidirectionalSequenceLSTMOptions": "fusedActivationFunction cellClip projClip mergeOutputs timeMajor",
    "BidirectionalSequenceRNNOptions": "timeMajor fusedActivationFunction mergeOutputs",
    "BucketizeOptions": "boundaries",
    "CallOnceOptions": "initSubgraphIndex",
    "CallOptions": "subgraph",
    "ConcatenationOptions": "axis fusedActivationFunction",
    "Conv2DOptions": "padding strideW strideH fusedActivationFunction dilationWFactor dilationHFactor",
    "Conv3DOptions": "padding strideD strideW strideH fusedActivationFunction dilationDFactor dilationWFactor "
    "dilationHFactor",
    "CumsumOptions": "exclusive reverse",
    "DepthToSpaceOptions": "blockSize",
    "DepthwiseConv2DOptions": "padding strideW strideH fusedActivationFunction dilationWFactor dilationHFactor",
    "DivOptions": "fusedActivationFunction",
    "EmbeddingLookupSparseOptions": "combiner",
    "FakeQuantOptions": "min max numBits narrowRange",
    "FullyConnectedOptions": "fusedActivationFunction weightsFormat keepNumDims quantSpec",
    "GatherOptions": "axis batchDims",
    "GeluOptions": "approximate",
    "IfOptions": "thenSubgraphIndex elseSubgraphIndex",
    "L2NormOptions": "fusedActivationFunction",
    "LSHProjectionOptions": "type",
    "LSTMOptions": "fusedActivationFunction cellClip projClip kernelType",
    "LeakyReluOptions": "alpha",
    "LocalResponseNormalizationOptions": "radius bias alpha beta",
    "MirrorPadOptions": "mode",
    "MulOptions": "fusedActivationFunction",
    "OneHotOptions": "axis",
    "PackOptions": "axis",
    "Pool2DOptions": "padding strideW strideH filterWidth filterHeight fusedActivationFunction",
    "RNNOptions": "fusedActivationFunction",
    "RandomOptions": "seed seed2",
    "ReduceWindowOptions": "reduceFunction",
    "ReducerOptions": "keepDims",
    "ReshapeOptions": "newShape",
    "ResizeBilinearOptions": "alignCorners halfPixelCenters",
    "ResizeNearestNeighborOptions": "alignCorners halfPixelCenters",
    "ReverseSequenceOptions": "seqDim batchDim",
    "SVDFOptions": "rank fusedActivationFunction",
    "SequenceRNNOptions": "timeMajor fusedActivationFunction",
    "SoftmaxOptions": "beta",
    "SpaceToDepthOptions": "blockSize",
    "SqueezeOptions": "squeezeDims",
    "StableHLOCompositeOptions": "decompositionSubgraphIndex",
    "StablehloCaseOptions": "branchSubgraphIndices",
    "StablehloGatherOptions": "offsetDims collapsedSliceDims startIndexMap indexVectorDim sliceSizes",
    "StablehloPadOptions": "edgePaddingLow edgePaddingHigh interiorPadding",
    "StablehloReduceWindowOptions": "windowDimensions windowStrides baseDilations windowDilations padding "
    "bodySubgraphIndex",
    "StablehloRngBitGeneratorOptions": "algorithm",
    "StablehloScatterOptions": "updateWindowDims insertedWindowDims scatterDimsToOperandDims indexVectorDim "
    "updateComputationSubgraphIndex",
    "StridedSliceOptions": "beginMask endMask ellipsisMask newAxisMask shrinkAxisMask offset",
    "SubOptions": "fusedActivationFunction",
    "TransposeConvOptions": "padding strideW strideH fusedActivationFunction",
    "UnidirectionalSequenceLSTMOptions": "fusedActivationFunction cellClip projClip timeMajor",
    "UnpackOptions": "axis",
    "VarHandleOptions": "container sharedName",
    "WhileOptions": "condSubgraphIndex bodySubgraphIndex",
}

# The fields that do not affect results, and why. A name with no table stands for that field in every table.
NO_EFFECT = {
    "It is for people and tools.": "SubGraph.name debugMetadataIndex Model.metadataBuffer Model.metadata Metadata.name "
    "Metadata.buffer QuantizationParameters.min QuantizationParameters.max",
    "It only says how early a size is known, and the run checks what is assumed.": "Model.description Tensor.hasRank",
    "It announces types and fields, which are checked one by one.": "OperatorCode.version",
    "The tensors say the same.": "Operator.mutatingVariableInputs DepthwiseConv2DOptions.depthMultiplier "
    "CastOptions.inDataType CastOptions.outDataType outputType ShapeOptions.outType UniqueOptions.idxOutType numSplits "
    "PackOptions.valuesCount UnpackOptions.num UnidirectionalSequenceLSTMOptions.diagonalRecurrentTensors",
    "It chooses how LiteRT approximates the formula.": "asymmetricQuantizeInputs potScaleInt16 quantizedBiasType",
    "The decomposition defines the result.": "StableHLOCompositeOptions.name StableHLOCompositeOptions.version "
    "StableHLOCompositeOptions.compositeAttributes StableHLOCompositeOptions.compositeAttributesFormat",
    "Indices are always checked for range, and their order does not matter.": "SparseToDenseOptions.validateIndices "
    "indicesAreSorted uniqueIndices",
    "It matters only for tensors that are refused.": "Tensor.variantTensors Model.externalBufferGroups "
    "Model.externalBuffers",
}

# The tables that are reached only through what is refused by name: the fields to set in a tensor, and that name.
REFUSED = {
    "CustomQuantization": ({4: {4: 1, 5: {}}}, "CustomQuantization"),
    "MultiAxisQuantization": ({4: {4: 3, 5: {}}}, "MultiAxisQuantization"),
    "VariantSubType": ({1: 14}, "VARIANT"),
    "Tensor.externalBuffer ExternalBuffer ExternalBufferGroup": ({10: 1}, "external_buffer"),
}
