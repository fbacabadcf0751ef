from kernelts.main import main

main()
