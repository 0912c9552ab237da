// The families of kernels. A back end includes this in its namespace, and has a file for each.

void install_map(KernelTable& table);
void install_convert(KernelTable& table);
void install_rearrange(KernelTable& table);
void install_random(KernelTable& table);
void install_row_reductions(KernelTable& table);
void install_column_reductions(KernelTable& table);
void install_softmax(KernelTable& table);
void install_cumsum(KernelTable& table);
void install_sort(KernelTable& table);
void install_product(KernelTable& table);
void install_quantized(KernelTable& table);
void install_cross_entropy(KernelTable& table);
void install_layer_norm(KernelTable& table);
void install_updates(KernelTable& table);
void install_fused(KernelTable& table);
void install_rms_norm(KernelTable& table);
void install_rope(KernelTable& table);
void install_attention(KernelTable& table);
void install_convolution(KernelTable& table);
void install_pooling(KernelTable& table);
void install_batch_norm(KernelTable& table);
void install_recurrence(KernelTable& table);
void install_ctc(KernelTable& table);
void install_sliding_normalize(KernelTable& table);

inline void install_all(KernelTable& table) {
  for (const auto install : {install_map,
                             install_convert,
                             install_rearrange,
                             install_random,
                             install_row_reductions,
                             install_column_reductions,
                             install_softmax,
                             install_cumsum,
                             install_sort,
                             install_product,
                             install_quantized,
                             install_cross_entropy,
                             install_layer_norm,
                             install_updates,
                             install_fused,
                             install_rms_norm,
                             install_rope,
                             install_attention,
                             install_convolution,
                             install_pooling,
                             install_batch_norm,
                             install_recurrence,
                             install_ctc,
                             install_sliding_normalize}) {
    install(table);
  }
}
