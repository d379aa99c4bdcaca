FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
COPY scripts scripts
COPY migrations migrations
COPY sql sql
COPY assets assets
COPY src src
# Installing also compiles.
RUN npm ci
RUN npm prune --omit=dev --ignore-scripts
# The embedded database is half of the install, and does not run in production.
RUN rm -rf node_modules/@electric-sql/pglite node_modules/fs-native-extensions

FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY . .
# For commands through npx. With `bin` in package.json, npx would change the mode of that file, which only root may do.
RUN npm pkg delete bin && ln -s ../../dist/cli/main.js node_modules/.bin/webhook-inbox
USER node
EXPOSE 3000
HEALTHCHECK --start-period=30s CMD ["node", "-e", "const { PORT, TLS_CERT_FILE } = process.env; require(TLS_CERT_FILE ? 'https' : 'http').get({ host: '127.0.0.1', port: PORT || 3000, path: '/healthz', rejectUnauthorized: false }, (answer) => process.exit(answer.statusCode === 200 ? 0 : 1))"]
# With no shell or npm in between, SIGTERM reaches the service.
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["serve"]
