kind: sandbox
owner: platform-team@example.com
entitled: [engineering]
timeout: 30s
limits: {time: 20s, memory_mib: 512, processes: 64, output_kib: 256, disk_mib: 64}
