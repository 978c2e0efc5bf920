# It starts thousands of times in a run, and is not what is being tested.
executable('inject', 'inject.c', dependencies: [glib, threads], override_options: ['b_sanitize=none'])
