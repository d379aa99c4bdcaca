# The full image has git, for dependencies that come from a repository.
FROM node:24 AS install
WORKDIR /app
COPY package*.json *.tgz ./
RUN npm ci --omit=dev
# The embedded database is half of the install, and does not run in production.
RUN rm -rf node_modules/@electric-sql/pglite node_modules/fs-native-extensions

FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=install /app/node_modules node_modules
COPY . .
USER node
EXPOSE 3000
HEALTHCHECK --start-period=30s CMD ["node", "-e", "const { PORT, TLS_CERT_FILE } = process.env; require(TLS_CERT_FILE ? 'https' : 'http').get({ host: '127.0.0.1', port: PORT || 3000, path: '/healthz', rejectUnauthorized: false }, (answer) => process.exit(answer.statusCode === 200 ? 0 : 1))"]
# With no shell or npm in between, SIGTERM reaches the service.
ENTRYPOINT ["node", "node_modules/webhook-inbox/dist/cli/main.js"]
CMD ["serve"]
