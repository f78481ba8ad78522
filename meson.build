project('perfglass', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')
static = get_option('static')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPERFGLASS_VERSION="@0@"'.format(meson.project_version()),
  '-DPERFGLASS_STATIC=@0@'.format(static.to_int()),
  '-Wshadow',
  '-Wmissing-prototypes',
  # Callbacks share signatures, so many of them leave a parameter unused.
  '-Wno-unused-parameter',
  language: 'c')

if get_option('fuzzer')
  add_project_arguments('-DFUZZING', '-fsanitize=fuzzer-no-link', language: 'c')
endif

dependencies = [cc.find_library('m', required: false), cc.find_library('iberty', static: true), dependency('threads')]
# Before 2020, libdw took arm64's opcode for signed return addresses for SPARC's. 0.183 is the oldest that we have tried.
dependencies += dependency('libdw', version: '>= 0.183', static: static, include_type: 'system')
foreach name : ['libelf', 'liblzma', 'libzstd', 'libdeflate', 'zlib', 'libtracefs', 'ncursesw']
  dependencies += dependency(name, static: static, include_type: 'system')
endforeach
cc.has_header('xxhash.h', required: true)

subdir('src')

# Each of these becomes the header NAME.h, which defines the string NAME as the file joined with all that it imports.
page_files = {
  'page_style': 'style.css',
  'page_profile_script': 'profile/main.js',
  'page_calls_script': 'calls/main.js',
  'page_jitter_script': 'jitter/main.js',
  'page_sharing_script': 'sharing/main.js',
}
foreach name, entry : page_files
  sources += custom_target(input: 'src/view/page' / entry, output: name + '.h', depfile: name + '.d',
    command: [find_program('src/view/page/embed.py'), '@INPUT@', name, '@OUTPUT@', '@DEPFILE@'])
endforeach

library = static_library('perfglass', sources, include_directories: 'src', dependencies: dependencies, pic: false)
static_libelf_is_incomplete = static and dependency('libelf').version() == '0.192'
core = declare_dependency(sources: static_libelf_is_incomplete ? files('src/binary/elfutils_0_192.c') : [],
  link_with: library, include_directories: 'src', dependencies: dependencies)
# `doctor --test` must find its workloads' names, also in a stripped binary.
program_link_args = static ? ['-static'] : ['-Wl,--export-dynamic-symbol=known_answer_*']
program = executable('perfglass', 'src/cli/main.c',
  dependencies: core, link_args: program_link_args, install: true)

# Tools that run `perf` get perfglass if this directory comes first in their PATH. The system's perf is left alone.
link_directory = get_option('prefix') / get_option('libexecdir') / 'perfglass'
link_target = run_command('realpath', '-ms', '--relative-to', link_directory,
  get_option('prefix') / get_option('bindir') / 'perfglass', check: true).stdout().strip()
install_symlink('perf', pointing_to: link_target, install_dir: link_directory)

# The manual's options and the completions come from the program's own tables.
if not meson.is_cross_build()
  custom_target(input: 'docs/perfglass.1.scd', output: 'perfglass.1', capture: true,
    command: ['sh', '-c', '{ cat "$1"; "$2" help --manual; } | "$3"', 'sh', '@INPUT@', program, find_program('scdoc')],
    install: true, install_dir: get_option('mandir') / 'man1')
  foreach shell, place : {
      'bash': ['bash-completion/completions', 'perfglass.bash'],
      'zsh': ['zsh/site-functions', '_perfglass'],
      'fish': ['fish/vendor_completions.d', 'perfglass.fish']}
    custom_target(output: place[1], capture: true, command: [program, 'completion', shell],
      install: true, install_dir: get_option('datadir') / place[0])
  endforeach
endif

configure_file(input: 'systemd/perfglass.service.in', output: 'perfglass.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')}, install_dir: 'lib/systemd/system')

subdir('tests')
