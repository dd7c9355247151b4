# Gives a root shell the `tgbelt` command with the services' settings: . /etc/tgbelt/operator.sh
set -a
. /etc/tgbelt/settings
TGBELT_REDIS_URL_FILE=/etc/tgbelt/redis-url
TGBELT_TOKEN_FILE=/etc/tgbelt/token
TGBELT_WEBHOOK_SECRET_FILE=/etc/tgbelt/webhook-secret
PATH=/opt/tgbelt/venv/bin:$PATH
set +a
