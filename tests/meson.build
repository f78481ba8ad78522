cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach name : ['address_spaces', 'aliasing', 'base', 'contention', 'decay', 'event_syntax', 'gap_attribution', 'thread_gaps', 'rings', 'skid']
    test(name, executable('test_' + name, 'unit' / name + '.c', dependencies: [core, cmocka]),
      env: {'SYSFS_PATH': meson.current_source_dir() / 'unit/sysfs'})
  endforeach
endif

executable('write_memory_samples', 'tools/write_memory_samples.c', dependencies: core)
executable('examine_arm64', 'tools/examine_arm64.c', dependencies: core)

if get_option('fuzzer')
  executable('fuzzer', 'fuzz/direct.c', 'fuzz/exact_views.c', 'fuzz/fuzz.c', dependencies: core,
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=mmap64,--wrap=munmap,--wrap=madvise'])
endif
