# shellcheck shell=sh
# An MCP server over stdio. It notes each start and each call in server.log.
echo "start $$" >>server.log
echo 'A banner that is not JSON'
names='env crash hang grow'
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'"initialize"'*)
        reply '{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}'
        ;;
    *'"tools/list"'*)
        tools=
        for name in $names; do tools="$tools,{\"name\":\"$name\",\"inputSchema\":{\"type\":\"object\"}}"; done
        reply "{\"tools\":[${tools#,}]}"
        echo listed >>server.log
        ;;
    *'"name":"env"'*) say "keys=$ANTHROPIC_API_KEY$OPENAI_API_KEY given=$GIVEN" ;;
    *'"name":"crash"'*)
        echo crash >>server.log
        exit 3
        ;;
    *'"name":"grow"'*)
        names="$names sprout"
        echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
        say grown
        ;;
    *notifications/cancelled*) echo cancelled >>server.log ;;
    esac
done
echo closed >>server.log
