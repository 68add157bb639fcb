build: cc -O2 -g index.c -o index
inputs: [large.txt, small.txt]
benchmarks:
  - name: parse
    run: ./index large.txt 100000
  - name: search
    run: ./index small.txt 300000
