# shellcheck shell=bash
# total PRICE QUANTITY prints what an order line costs, in cents.
total() {
    local dollars=${1%.*} cents=${1#*.}
    echo $(((dollars * 100 + cents) * $2))
}
