cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach name : [
  ]
    test(name, executable('test_' + name, 'unit' / name + '.c', dependencies: [core, cmocka]))
  endforeach
endif

executable('write_memory_samples', 'tools/write_memory_samples.c', dependencies: core)
