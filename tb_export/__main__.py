from tb_export.cli import main

main()
