demo: {}
