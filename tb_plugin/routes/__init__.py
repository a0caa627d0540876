"""One file for each panel. Routes check parameters and call tb_export.analysis; they compute nothing themselves."""
