test "$(unzip -p out/data.zip b.txt)" = "build 8"
test "$(unzip -p out/bundle.zip main.py)" = "print(2)"
