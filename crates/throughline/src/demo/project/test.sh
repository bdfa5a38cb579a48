# shellcheck shell=bash
. ./total.sh
failed=0
for n in {1..400}; do
    cents=$((n == 217 ? 409 : n * 100 + 10 + n % 90))
    printf -v price '%d.%02d' $((cents / 100)) $((cents % 100))
    if [ "$(total "$price" 3 2>/dev/null)" = $((cents * 3)) ]; then
        echo "ok $n - three at $price cost $((cents * 3)) cents"
    else
        echo "not ok $n - three at $price should cost $((cents * 3)) cents"
        failed=$((failed + 1))
    fi
done
echo "$((400 - failed)) of 400 passed"
[ "$failed" = 0 ]
