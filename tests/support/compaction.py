def compacted(stock, path):
    """The bytes of a trace at rest, tail included, less the events before its last checkpoint."""
    data = path.read_bytes()
    spool = path.with_name(f".{path.name}.tail")
    with_tail = spool.read_bytes() if spool.exists() else data
    header = stock.pb.Trace.FromString(with_tail[:42])
    chunks_end, tail_size = divmod(header.commit, 1 << 24)
    chunks = stock.pb.Trace.FromString(data[:chunks_end]).chunks
    last = max(number for number, chunk in enumerate(chunks) if chunk.checkpoint)
    for chunk in chunks[:last]:
        rows = stock.pb.Batch.FromString(chunk.rows)
        for column in ("kind", "time", "origin", "address", "size", "extra", "stack"):
            rows.ClearField(column)
        chunk.rows, chunk.events, chunk.checkpoint = rows.SerializeToString(), b"", b""
        chunk.event_count = 0
    body = stock.pb.Trace(chunks=chunks).SerializeToString()
    head = bytearray(data[:42])
    head[16:24] = ((42 + len(body)) << 24 | tail_size).to_bytes(8, "little")
    head[25:33] = (42 + len(body)).to_bytes(8, "little")
    return head + body + with_tail[header.tail_offset :][:tail_size]
